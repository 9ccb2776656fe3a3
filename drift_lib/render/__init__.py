"""The one place where findings and facts become text. It is plain: each channel and page escapes it its own way."""
