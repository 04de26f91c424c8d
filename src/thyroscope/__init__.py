"""Thyroid nodule work-up, offline. Research software, not a medical device."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
