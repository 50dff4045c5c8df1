"""The programs as other libraries run them on the processor."""
