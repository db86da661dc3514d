# Two proposals of the papers, on the default illustrator. Give --photos and --art.
train: illustrator
minutes: 5
grace: 1  # Progressive training starts behind.
search:
  small_steps: {grid: [0, 500, 1000]}
  weights.fourier: {grid: [0, 6]}
