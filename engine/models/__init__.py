"""The interface to a model, and a folder for each family. All of the engine's torch is here."""
