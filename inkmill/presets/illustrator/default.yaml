# The quick recipe, as its defaults stand.
recipe: quick
