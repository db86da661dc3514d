# The flats recipe, as its defaults stand.
recipe: flats
