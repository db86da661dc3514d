"""The Ray cluster that training and serving run on."""
