# The flats recipe at its smallest: it proves a set-up in seconds, and answers every kind of input.
recipe: flats
steps: 20
batch: 4
size: 64
palette: learned:12
width: 32
latent: 40
finisher_width: 8
learning_rate: 0.005
