# The flats recipe at its smallest: it proves a set-up in seconds, and answers every kind of input.
recipe: flats
steps: 20
batch: 4
size: 64
palette: learned:12
width: 16
latent: 16
finisher_width: 8
learning_rate: 0.02
