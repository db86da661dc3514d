"""What a character model is steered by: colour maps and sketches."""
