# MISS GAN beside its ablations A to E, each for the same steps. Give --photos and --art. It is sized for GPUs.
train: illustrator
preset: paper
steps: 50000
grace: 1
search:
  preset: {grid: [ablation-a, ablation-b, ablation-c, ablation-d, ablation-e]}
