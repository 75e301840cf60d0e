"""Takes off what a chat, a terminal, a diff or a web page put round code or data."""
