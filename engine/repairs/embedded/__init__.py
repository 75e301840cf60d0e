"""Code inside other files: notebooks, components, pages, Markdown, and the rows of a data set."""
