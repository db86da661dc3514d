# The three sketch extractors. Give --images. `hed` and `photosketch` are folders here, made by `inkmill import`.
# If yours lie elsewhere, add: 'sketch={grid: [PATH, PATH]}'
train: characters
minutes: 10
grace: 1
search:
  sketch: {grid: [default, hed, photosketch]}
