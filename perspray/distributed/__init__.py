"""The search, the broker, the Train workers and the reducer. The only place that imports Ray."""

import logging

# On import in a notebook, Ray would advise installing widgets, of which a sweep shows none.
logging.getLogger("ray.widgets.util").setLevel(logging.WARNING)
