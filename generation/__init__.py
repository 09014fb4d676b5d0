"""Algorithm 1 and the choice of a reply. Nothing here knows the pointer-generator."""
