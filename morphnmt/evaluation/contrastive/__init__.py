"""The contrastive test suite: references against variants with one wrongly inflected word."""
