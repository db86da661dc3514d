# The paper's two colour lists, a shorter one and learned colours, in each colour space. Give --images.
# For the paper's model, whose label branch draws these colours, add: preset=paper label=colors
train: characters
minutes: 10
grace: 1
search:
  palette: {grid: ["crayola-64", "prismacolor:73", "prismacolor:24", "learned:12", "learned:64"]}
  space: {grid: [rgb, hsv, oklab]}
