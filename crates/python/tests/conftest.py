"""Settings of the whole test process."""

import signal

# A shell starts a background job with SIGINT ignored, and Python and its children would keep that.
signal.signal(signal.SIGINT, signal.default_int_handler)
