"""The networks. Pictures cross every interface here as N×3×H×W floats in −1 to 1."""
