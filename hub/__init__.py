"""Publishing a model: export, push and the model card."""
