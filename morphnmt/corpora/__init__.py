"""Raw parallel text: readers, filters, downloads and the synthetic demo corpus."""
