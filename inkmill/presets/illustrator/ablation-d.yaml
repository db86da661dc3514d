# C with the style-aware content loss.
recipe: missgan
weights:
  feature: 0
  style_aware_content: 1
