from roadmap_pipeline.compute.grouping import group_by_size


def test_loads_fill_up_in_order_and_a_large_item_goes_alone():
    sizes = {"a": 4, "b": 6, "c": 1, "d": 25, "e": 3, "f": 3}
    assert list(group_by_size(sizes.items(), 10)) == [["a", "b"], ["c"], ["d"], ["e", "f"]]
    assert list(group_by_size([], 10)) == []
