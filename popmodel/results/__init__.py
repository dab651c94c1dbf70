"""Result objects, and the folders that hold them."""
