"""Any corpus to a prepared folder."""
