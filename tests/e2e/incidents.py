from lab.product import outliers


def worst_between(run_folder, began, ended):
    """A fault's row. A noisy machine adds small ones, and a slow one begins the fault late."""
    found = [each for each in outliers(run_folder) if not each.is_shift]
    touching = [each for each in found if each.start < ended and began < each.end]
    assert touching, f"nothing from {began} to {ended} among {found}"
    return max(touching, key=lambda each: each.size_ms)
