from hustings.core.workspace import Workspace


def test_a_shared_folder_lasts_until_its_last_user_is_done():
    first, second = Workspace(), Workspace()
    folder = first.folder("frozen", "backbone", 8)
    assert second.folder("frozen", "backbone", 8) == folder != second.folder("frozen", "backbone", 6)
    first.clear()
    assert folder.is_dir()
    second.clear()
    assert not folder.exists()


def test_the_claim_of_a_killed_fit_keeps_nothing():
    workspace = Workspace()
    folder = workspace.folder("frozen", "backbone")
    folder.with_suffix(".left-behind.lock").touch()
    workspace.clear()
    assert not list(folder.parent.iterdir())
