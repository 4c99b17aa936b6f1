import contextlib
import json
import re
import resource
from pathlib import Path

import jsonschema
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import harness
from harness.protocol import document, schema
from harness.protocol.export import export
from harness.protocol.json_schema import json_schema
from harness.runner.pipeline import load
from support import ROOT, SMALL_LDS, command, run, small, write_protocol

HEAD = "system: lds\nmethods:\n  - persistence\n"


def loaded(text, **options):
    Path("p.yaml").write_bytes(text.encode())
    return load("p.yaml", **options)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (HEAD + "methods: [dmd]\n", 4, "duplicate key.*Keep one"),
        (HEAD + "  - ridge_dmdd\n", 4, "Did you mean 'ridge_dmd'"),
        (HEAD + "  - name: ridge_dmd\n    penalti: 1\n", 5, "Did you mean 'penalty'"),
        (HEAD + "  - name: ridge_dmd\n    penalty: -1\n", 5, "greater than or equal to 0"),
        (HEAD + "  - name: dmd\n    select:\n      solver: [qr, lu]\n", 6, "'qr' or 'pinv'"),
        (HEAD + "  - persistence\n", 4, "used twice"),
        (HEAD + "  - {name: edmd, degree: {by_noise: {0.01: 2}}}\n", 4, "no value at noise 0"),
        (HEAD + "  - {name: dmd, gate: {baseline: persistance}}\n", 4, "Did you mean"),
        (HEAD + "  - {name: dmd, selector: {horizon: 500}}\n", 4, "beyond"),
        (HEAD + "horizont: 3\n", 4, "Did you mean 'horizon'"),
        (HEAD + "Context: 3\n", 4, "Did you mean 'context'"),
        (HEAD + "context: 0\n", 4, "greater than 0"),
        (HEAD + "noise: [5%]\n", 4, "as fractions"),
        (HEAD + "noise: [0, .nan]\n", 4, "finite|greater"),
        (HEAD + "metrics: [context_residual]\n", 4, "cannot rank"),
        (HEAD + "plugins: [missing.py]\n", 4, "does not exist"),
        (HEAD + "\t- dmd\n", 4, "spaces, not tabs"),
        (HEAD + "seed: !!python/object/apply:os.getpid []\n", 4, "Remove the tag"),
        ("system: {name: lds, dimension: 0}\nmethods: dmd\n", 1, "dimension"),
        (f"```yaml\n{HEAD}```\n", 1, "Remove the backticks"),
        ("system: lds\n", 1, "`methods` is missing"),
        ("", 1, "needs the keys"),
    ],
)
def test_an_error_names_the_file_the_line_and_the_mend(text, line, words):
    with pytest.raises(harness.InputError) as caught:
        loaded(text)
    assert re.match(rf"p\.yaml:{line}: .*({words})", str(caught.value), re.S), caught.value


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: text + "description:\nplugins:\n  # - mine.py\n",
        lambda text: "---\n# A title\n\n" + text.replace("\n", "  \n\n"),
        lambda text: text.replace("1e-3", '"0.001"'),
        lambda text: json.dumps(document._parse(text, "")[0]),
    ],
)
def test_a_protocol_as_people_save_it_means_the_same(respell):
    text = HEAD + "  - {name: ridge_dmd, penalty: 1e-3}\n"
    [_, ridge] = loaded(respell(text)).entries
    assert ridge.example.penalty == 0.001


def test_overrides_reach_settings_options_and_labels():
    overrides = ["context=9", "system.dimension=3", "methods.dmd.refit=false"]
    study = loaded(HEAD + "  - dmd\n", overrides=overrides, only=["dmd"])
    assert (study.protocol.context, study.system.instance.dimension) == (9, 3)
    assert [entry.example.refit for entry in study.entries] == [False]
    with pytest.raises(harness.InputError, match="--set system.dimention=3: .*'dimension'"):
        loaded(HEAD, overrides=["system.dimention=3"])


def test_a_written_protocol_gives_the_same_scores_and_replaces_nothing():
    ridge = {"name": "ridge_dmd", "select": {"penalty": [1e-6, 1]}, "selector": {"per": []}}
    edmd = {"name": "edmd", "degree": {"by_noise": {0.05: 1, "default": 2}}}
    path = write_protocol(small(ridge, edmd, "gd_dmd", budgets=[1, 2]))
    assert command("run", path, "--write-protocol", "sub/full.yaml").returncode == 0
    assert run("sub/full.yaml").to_dataset().equals(run(path).to_dataset())
    with pytest.raises(harness.InputError, match="exists already"):
        export(load(path), Path(path))


def bomb():
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    return "\n".join(["a0: &a0 x", *levels])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (bomb(), "20,000 values"),
        ("methods: &loop [*loop]", "20,000 values"),
        ("methods: " + "[" * 20_000, "nested 20 deep"),
        ("#" * 10**7, "64,000 characters"),
        (
            HEAD + f"  - {{name: edmd, select: {{rank: &v {[*range(1, 999)]}, degree: *v}}}}",
            "5,000",
        ),
        (HEAD + f"  - {{name: gd_dmd, seeds: 100}}\nbudgets: {[*range(2000)]}", "200,000"),
        ("system: {name: lds, steps: 1000000000}\nmethods: dmd", "500,000,000"),
    ],
    ids=range(7),
)
def test_a_protocol_past_a_limit_is_refused_in_bounded_memory_and_work(text, words):
    def limits():
        resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    Path("p.yaml").write_text(text)
    result = command("run", "p.yaml", preexec_fn=limits)
    assert result.returncode == 2 and words in result.stderr


WORDS = st.sampled_from(
    ["name", "label", "select", "selector", "gate", "baseline", "by_noise", "default", "per"]
    + ["budget", "rank", "metric", "checkpoints", "seeds", "dmd", "gd_dmd", "lds", "nrmse", ""]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 9) | st.floats() | WORDS | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=300, suppress_health_check=list(HealthCheck))
@given(
    st.dictionaries(st.sampled_from(list(schema.Protocol.model_fields)), VALUES, max_size=1),
    st.dictionaries(WORDS, VALUES, max_size=2),
    st.dictionaries(st.sampled_from(list(SMALL_LDS)), VALUES, max_size=1),
)
def test_a_generated_protocol_runs_or_is_bad_input(keys, entry, system):
    protocol = small({"name": "gd_dmd"} | entry, system=SMALL_LDS | system, budgets=[1]) | keys
    with contextlib.suppress(harness.InputError):
        cube = run(write_protocol(protocol), cache=False)
        assert harness.table(cube, "errors").empty


@settings(max_examples=200, suppress_health_check=list(HealthCheck))
@given(st.integers(0, len(HEAD)), st.text(":-[]{}&*!|>'\"%@`#,?\n\t 1e.\x00é", max_size=6))
def test_a_mistyped_protocol_loads_or_is_placed_in_its_file(position, typed):
    try:
        loaded(HEAD[:position] + typed + HEAD[position:])
    except harness.InputError as error:
        assert str(error).startswith("p.yaml")


def test_the_json_schema_is_current_and_accepts_what_the_harness_does():
    assert (ROOT / "protocols/protocol.schema.json").read_text() == json_schema()
    validator = jsonschema.Draft202012Validator(json.loads(json_schema()))
    for path in document.shipped().values():
        validator.validate(document.read(path).data)
    assert validator.is_valid({"system": "lds", "methods": "dmd", "noise": 0.1})
    assert not validator.is_valid({"system": "lds", "methods": "dmd", "horizont": 3})
