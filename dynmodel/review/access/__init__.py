"""What a publish does to who may see and change what, measured on the real users and rows."""
