import counting


def test_object_counter_is_as_close_to_the_truth_as_with_botsort(data, osnet):
    counts = counting.count(data("sequences/PETS09-S2L1"), str(osnet), stock=["botsort.yaml"])
    stock = counting.errors(counts, "botsort.yaml")
    for kind in ("line", "polygon"):
        for ours in ("ours", "ours, rate not given"):
            errors = counting.errors(counts, ours)
            assert sum(errors[name] - stock[name] for name in stock if kind in name) <= 0, counts
