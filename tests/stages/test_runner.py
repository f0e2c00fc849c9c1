import errno

import pytest

from victor_edge.files import InputError
from victor_edge.stages.code import stage_files
from victor_edge.stages.recipe import Recipe
from victor_edge.stages.runner import run_stage


def writes(text, then=None):
    def work(out):
        with (out / "result").open("a") as file:
            file.write(text)
        if then:
            raise then
        return {}

    return work


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_failed_stage_leaves_the_earlier_result_whole_and_resumes(tmp_path, failure):
    folder = tmp_path / "stage"
    run_stage(folder, "first", [], writes("old"))
    with pytest.raises(type(failure)):
        run_stage(folder, "second", [], writes("half", then=failure))
    assert (folder / "result").read_text() == "old"
    run_stage(folder, "second", [], writes(" and half"))
    assert (folder / "result").read_text() == "half and half"


def test_a_stage_that_another_run_is_making_is_refused(tmp_path):
    def work(out):
        with pytest.raises(InputError, match="another run is making"):
            run_stage(tmp_path / "stage", "second", [], writes("intruder"))
        return writes("first")(out)

    run_stage(tmp_path / "stage", "first", [], work)
    assert (tmp_path / "stage/result").read_text() == "first"


def test_a_draft_made_from_other_inputs_is_not_resumed(tmp_path):
    source = tmp_path / "input"
    source.write_text("one")
    with pytest.raises(KeyboardInterrupt):
        run_stage(tmp_path / "stage", None, [source], writes("stale", then=KeyboardInterrupt()))
    source.write_text("two")
    run_stage(tmp_path / "stage", None, [source], writes("fresh"))
    assert (tmp_path / "stage/result").read_text() == "fresh"


def test_a_folder_that_is_not_a_stages_is_never_replaced(tmp_path):
    (tmp_path / "dataset").mkdir()
    (tmp_path / "dataset/mine.jsonl").write_text("precious")
    with pytest.raises(InputError, match="was not written by"):
        run_stage(tmp_path / "dataset", None, [], writes("new"))
    assert (tmp_path / "dataset/mine.jsonl").read_text() == "precious"


def test_an_edited_result_is_never_replaced(tmp_path):
    run_stage(tmp_path / "stage", "first", [], writes("ours"))
    (tmp_path / "stage/result").write_text("mine")
    with pytest.raises(InputError, match="would be lost"):
        run_stage(tmp_path / "stage", "second", [], writes("new"))
    assert (tmp_path / "stage/result").read_text() == "mine"


def test_training_depends_on_the_renderers_code_but_not_on_the_reports():
    files = {f"{file.parent.name}/{file.name}" for file in stage_files("sft")}
    assert {"stages/sft.py", "training/student.py", "decisions/text.py"} <= files
    assert not {"stages/evaluate.py", "cli/pipeline.py"} & files


def test_set_overrides_a_recipe_and_names_its_faults(root):
    tiny = root / "configs/tiny.yaml"
    recipe = Recipe.read(tiny, ["SFT.Batch-Size=2", "seed=3", "shrink.exits=[1,2]", "quantize.type=F16"])
    assert (recipe.sft.batch_size, recipe.seed, recipe.shrink.exits, recipe.quantize.type) == (2, 3, [1, 2], "F16")
    assert recipe.sft.checkpoint_steps == Recipe.read(tiny).sft.checkpoint_steps
    for assignment, message in {"sft.epoch=2": "did you mean 'epochs'", "seed": "expected key=value"}.items():
        with pytest.raises(InputError, match=message):
            Recipe.read(tiny, [assignment])


def test_every_recipe_is_valid(root):
    recipes = [path for path in root.glob("configs/*.yaml") if path.stem != "retriever"]
    assert len({repr(Recipe.read(path)) for path in recipes}) == len(recipes) > 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sft: {epoch: 2}", "unknown key 'epoch'; did you mean 'epochs'"),
        ("shrink: {layers: 0}", "shrink.layers: Input should be greater"),
        ("evaluate: {thresholds: {decisions: {LOOP_DETECTON: 0.5}}}", "did you mean 'LOOP_DETECTION'"),
        ("decisions: [{name: ok, inputs: [text], labels: [yes, no]}]", "put such labels in quotes"),
        ("decisions: [{name: loop_detection, inputs: [text], labels: [a, b]}]", "already a decision"),
        ("extends: recipe.yaml", "extends itself"),
        ("sft: {epochs: 2}\nSFT: {epochs: 3}", "'sft' appears twice"),
        ("decisions: [{name: ok, inputs: text, labels: 'a,b'}]", "expected a list of labels"),
        ("decisions: [{name: ok, inputs: text, labels: [01, 010]}]", "put such labels in quotes"),
        ("sft: [", "not valid YAML"),
    ],
)
def test_a_bad_recipe_names_its_fault(tmp_path, text, message):
    (tmp_path / "recipe.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        Recipe.read(tmp_path / "recipe.yaml")


def test_a_recipe_saved_on_windows_reads_the_same(root, tmp_path):
    text = (root / "configs/tiny.yaml").read_text().replace("layers", "Layers").replace("sft:", "SFT:")
    (tmp_path / "recipe.yaml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert Recipe.read(tmp_path / "recipe.yaml") == Recipe.read(root / "configs/tiny.yaml")
