"""Publishing a model: export, push, the model card, the endpoint handler and the web demo."""
