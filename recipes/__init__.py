"""The bundled recipes, and the settings that a recipe may hold."""
