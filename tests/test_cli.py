import anndata
import mudata
import pandas as pd
import pytest
from scipy import sparse

import scdyngfn as sdg
from scdyngfn._cli import main


@pytest.fixture(autouse=True)
def files(adata, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    adata.layers["spliced"] = sparse.csr_matrix(adata.layers["spliced"])
    adata.write_h5ad("in.h5ad")
    (tmp_path / "tfs.txt").write_text("TF1\ntf2\n\nTf3 \nTf4\nTf5\n")


@pytest.mark.parametrize("kind", ["h5ad", "zarr"])
def test_fit_and_export_equal_the_python_calls(adata, fitted, kind):
    getattr(adata, f"write_{kind}")(f"in.{kind}")
    assert main(f"fit in.{kind} -o out.{kind} --regulators tfs.txt".split()) == 0
    result = getattr(anndata, f"read_{kind}")(f"out.{kind}")
    pd.testing.assert_frame_equal(sdg.get.edges(result), sdg.get.edges(fitted))
    assert (result.varp["dyngfn_prob"] != fitted.varp["dyngfn_prob"]).nnz == 0
    assert (set(result.layers), set(result.obsp)) == (set(adata.layers), set(adata.obsp))
    assert main(f"edges out.{kind} -o edges.tsv --fdr 0.1".split()) == 0
    pd.testing.assert_frame_equal(
        pd.read_table("edges.tsv"), sdg.get.edges(fitted, fdr=0.1), check_dtype=False
    )


def test_a_refit_replaces_the_old_matrices(fitted):
    fitted.obs["half"] = ["a", "b"] * 500
    fitted.write_h5ad("in.h5ad")
    assert (
        main(
            [
                "fit",
                "in.h5ad",
                "-o",
                "out.h5ad",
                "--regulators",
                "is_tf",
                "--sampler",
                "exact",
                "--groupby",
                "half",
            ]
        )
        == 0
    )
    assert {name[-2:] for name in anndata.read_h5ad("out.h5ad").varp} == {"_a", "_b"}


def test_a_modality_of_an_h5mu(multiome, capsys):
    multiome.write("in.h5mu")
    assert main(["fit", "in.h5mu", "-o", "out.h5mu"]) == 1
    assert "'rna'" in capsys.readouterr().err
    assert (
        main(
            [
                "fit",
                "in.h5mu",
                "-o",
                "out.h5mu",
                "--mod",
                "rna",
                "--regulators",
                "is_tf",
                "--sampler",
                "exact",
            ]
        )
        == 0
    )
    assert len(sdg.get.edges(mudata.read("out.h5mu"), fdr=0.1)) > 20


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit in.h5ad -o ./in.h5ad --overwrite", "is the input"),
        ("edges in.h5ad -o tfs.txt", "--overwrite"),
        ("edges in.h5ad -o edges.csv", "no result"),
        ("fit in.h5ad -o out.zarr", "must end in '.h5ad'"),
        ("fit in.h5ad -o missing/out.h5ad", "does not exist"),
        ("fit tfs.txt -o out.txt", "not an h5ad"),
        ("fit in.h5ad -o out.h5ad --regulators tf.txt", "no file"),
    ],
)
def test_a_refusal_names_its_cause_and_touches_nothing(tmp_path, capsys, line, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(line.split()) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
