"""The committed results of the papers' presets, and the page that shows them."""
