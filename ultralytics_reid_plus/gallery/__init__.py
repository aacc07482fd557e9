"""Names, and ids that last: the public `Gallery`, its stores, and what a running tracker keeps of them."""
