"""Results as people read them: text for a terminal and HTML for a notebook."""
