# The quick recipe at its smallest: it proves a set-up in seconds, and draws nothing worth keeping.
recipe: quick
steps: 20
batch: 4
size: 48
crop: 32
small_steps: 0
width: 8
