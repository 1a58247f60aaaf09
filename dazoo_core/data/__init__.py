"""From files to batches: layouts, the disk cache, sampling and augmentation."""
