"""The bundled model's training rows."""
