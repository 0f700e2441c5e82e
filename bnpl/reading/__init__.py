"""From the files and objects that users have to the arrays that a model declares."""
