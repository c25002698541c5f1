"""From what earlier releases saved to the present schemas. Nothing else knows an old format."""
