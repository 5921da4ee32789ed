"""Static checks of the Kubernetes manifests as kustomize builds them, including validation against the
Kubernetes and KEDA schemas.
"""

import re
import shutil
from collections import defaultdict
from copy import deepcopy

import kubernetes_validate
import pydantic
import pytest

from tests.deploy.containers import unknown_settings
from tests.deploy.files import ROOT, kustomize_build, manifests, pod_environment, pod_templates

OLDEST, NEWEST = "1.31", "1.37"
# After BAROGRAPH_DRAIN_DELAY, a process exits within this time.
EXIT_SECONDS = 25


def validate(resource, version=NEWEST):
    if resource["apiVersion"].startswith("keda.sh/"):
        from cloudcoil.models.keda import v1alpha1  # Slow to import.

        getattr(v1alpha1, resource["kind"]).model_validate(resource, strict=True, extra="forbid")
    else:
        assert kubernetes_validate.validate(resource, version, strict=True) == version


@pytest.mark.parametrize("version", [OLDEST, NEWEST])
def test_every_resource_fits_its_schema(resources, version):
    for by_name in resources.values():
        for resource in by_name.values():
            validate(resource, version)


@pytest.mark.parametrize(
    ("kind", "mistake"),
    [
        ("Deployment", {"replica": 2}),
        ("Deployment", {"replicas": "two"}),
        ("PodDisruptionBudget", {"maxUnavailable": [1]}),
        ("ScaledObject", {"maxReplicas": 20}),
        ("ScaledObject", {"triggers": [{"type": "kafka", "metadata": {"lagThreshold": 500}}]}),
    ],
)
def test_the_schemas_reject_a_mistake(resources, kind, mistake):
    resource = deepcopy(resources[kind]["workers"])
    resource["spec"] |= mistake
    with pytest.raises((kubernetes_validate.ValidationError, pydantic.ValidationError)):
        validate(resource)


def test_kustomize_rejects_a_missing_file(tmp_path):
    folder = shutil.copytree(ROOT / "deploy/kubernetes", tmp_path / "copy")
    (folder / "ingest.yaml").unlink()
    result = kustomize_build(folder)
    assert result.returncode != 0
    assert "ingest.yaml" in result.stderr


def test_the_documented_overlay_applies_to_every_pod_and_the_ingress(tmp_path):
    shutil.copytree(ROOT / "deploy/kubernetes", tmp_path / "kubernetes")
    [overlay] = re.findall(
        r"```yaml\n(.*?)```", (ROOT / "docs/reference/deploying.md").read_text(), re.DOTALL
    )
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/kustomization.yaml").write_text(overlay)

    built = manifests(tmp_path / "mine")

    containers = {name: resource["spec"]["containers"][0] for name, resource in pod_templates(built).items()}
    assert {resource["image"] for resource in containers.values()} == {"registry.example.org/barograph:1"}
    environment = pod_environment(containers["gateway"], built, defaultdict(str))
    assert not unknown_settings(environment)
    hosts = {rule["host"] for ingress in built["Ingress"].values() for rule in ingress["spec"]["rules"]}
    assert {f"https://{host}" for host in hosts} == {environment["BAROGRAPH_PUBLIC_URL"]}
    assert "BAROGRAPH_SUBGRAPH_URL" in environment


def test_every_pod_is_confined_and_has_its_resources_stated(resources):
    for name, template in pod_templates(resources).items():
        [container] = template["spec"]["containers"]
        user = template["spec"]["securityContext"]["runAsUser"]
        assert f"\nUSER {user}\n" in (ROOT / "Dockerfile").read_text(), name
        assert template["spec"]["securityContext"]["runAsNonRoot"], name
        assert container["securityContext"] == {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        }, name
        assert container["resources"]["requests"].keys() == {"cpu", "memory"}, name
        assert "memory" in container["resources"]["limits"], name


def test_no_secret_is_included_and_only_the_canary_starts_without_one(resources):
    assert "Secret" not in resources
    for name, template in pod_templates(resources).items():
        if name != "canary":
            with pytest.raises(KeyError, match="BAROGRAPH_INTERNAL_SECRET"):
                pod_environment(template["spec"]["containers"][0], resources, secret={})


def test_each_service_and_disruption_budget_selects_its_own_pods(resources):
    labels = {name: template["metadata"]["labels"] for name, template in pod_templates(resources).items()}
    selectors = [(name, resource["spec"]["selector"]) for name, resource in resources["Service"].items()]
    for kind in ("Deployment", "PodDisruptionBudget"):
        selectors += [
            (name, resource["spec"]["selector"]["matchLabels"]) for name, resource in resources[kind].items()
        ]
    for name, selector in selectors:
        assert [pod for pod in labels if selector.items() <= labels[pod].items()] == [name]


def test_each_serving_pod_has_a_disruption_budget_and_time_to_drain(resources):
    [settings] = resources["ConfigMap"].values()
    delay = float(settings["data"]["BAROGRAPH_DRAIN_DELAY"])
    assert resources["PodDisruptionBudget"].keys() == {"gateway", "ingest", "subgraphs", "workers"}
    for name in resources["PodDisruptionBudget"]:
        assert pod_templates(resources)[name]["spec"]["terminationGracePeriodSeconds"] >= delay + EXIT_SECONDS
