# StyleGAN2 with SemanticGAN's label branch, as the paper trained it. Give `sketch`, or set `label: colors`.
recipe: semanticgan
