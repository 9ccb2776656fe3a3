def convert_monitors(c):
    pass
