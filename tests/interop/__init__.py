"""Other projects' real clients against the server. `./dev test interop` installs them."""
