"""The process that holds the models for every client, and the client's way to it."""
