"""Live calls over the network. Only protocols live here; the signal processing is `inference`'s."""
