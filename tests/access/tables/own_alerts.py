"""Expected access to users' rules and watched areas. `../table.py` explains the columns."""

from core import clock
from core.weather.warnings.zones import NamedZone
from stores.alerts import areas, rules, zone_names
from tests.support.fixtures import eventually
from tests.support.sample_data import LOCATION_ID

PARENT_FIELDS = {
    "AlertRule": "User.alertRules",
    "AlertOrigin": "Alert.origin AlertRule.activeAlert",
    "AlertRuleTemplate": "Query.alertRuleTemplates",
    "MeasurementKind": "Query.measurementKinds",
    "Area": "User.areas",
    "AreaCircle": "Area.near",
    "WarningZone": "Query.warningZones",
}

RULE = f'input: {{name: "Mild", locationId: "{LOCATION_ID}", measurement: "temperature", above: 0}}'
AREA = 'input: {name: "Coast", near: {latitude: 0.3, longitude: 6.7, radiusKm: 5}}'

FIELDS = f"""
Mutation.createAlertRule          users         {RULE}
Mutation.updateAlertRule          owner-unseen  id: $rule, {RULE}
Mutation.deleteAlertRule          owner-unseen  id: $rule
Mutation.watchArea                users         {AREA}
Mutation.unwatchArea              owner-unseen  id: $area
Query.alertRuleTemplates          anyone
Query.measurementKinds            anyone
Query.warningZones                anyone        search: "Savoie"
User.alertRules                   owner-alone
User.areas                        owner-alone
AlertRule.id                      owner-alone
AlertRule.name                    owner-alone
AlertRule.location                owner-alone
AlertRule.stationId               owner-alone
AlertRule.stationName             owner-alone
AlertRule.measurement             owner-alone
AlertRule.above                   owner-alone
AlertRule.below                   owner-alone
AlertRule.units                   owner-alone
AlertRule.unit                    owner-alone
AlertRule.margin                  owner-alone
AlertRule.forMinutes              owner-alone
AlertRule.sumMinutes              owner-alone
AlertRule.forecastHours           owner-alone
AlertRule.severity                owner-alone
AlertRule.status                  owner-alone
AlertRule.source                  owner-alone
AlertRule.activeAlert             owner-alone
AlertOrigin.id                    owner-alone
AlertOrigin.name                  owner-alone
Area.id                           owner-alone
Area.name                         owner-alone
Area.minSeverity                  owner-alone
Area.near                         owner-alone
Area.geoJson                      owner-alone
Area.zones                        owner-alone
Area.alerts                       owner-alone
AreaCircle.latitude               owner-alone
AreaCircle.longitude              owner-alone
AreaCircle.radiusKm               owner-alone
AlertRuleTemplate.name            anyone
AlertRuleTemplate.description     anyone
AlertRuleTemplate.measurement     anyone
AlertRuleTemplate.above           anyone
AlertRuleTemplate.below           anyone
AlertRuleTemplate.forMinutes      anyone
AlertRuleTemplate.sumMinutes      anyone
AlertRuleTemplate.forecastHours   anyone
AlertRuleTemplate.severity        anyone
MeasurementKind.name              anyone
MeasurementKind.label             anyone
MeasurementKind.unit              anyone
MeasurementKind.summable          anyone
MeasurementKind.forecastable      anyone
MeasurementKind.coversChannels    anyone
MeasurementKind.isFlag            anyone
WarningZone.code                  anyone
WarningZone.name                  anyone
WarningZone.source                anyone
"""

CREATE = f"mutation {{ createAlertRule({RULE}) {{ id }} watchArea({AREA}) {{ id }} }}"


async def prepare(world):
    def reset(connection):
        zone_names.learn(connection, [NamedZone("FR073", ("Savoie",), "Météo-France")], clock.now())
        for user in ("owner", "other", "operator"):
            rules.forget_user(connection, user)
            areas.forget_user(connection, user)

    async def has_raised_its_alert():
        found = await world.query("owner", "{ me { alertRules { activeAlert { id } } } }")
        return found["me"]["alertRules"][0]["activeAlert"]

    await world.site.connections.database.write(reset)
    created = await world.query("owner", CREATE)
    world.ids |= {"rule": created["createAlertRule"]["id"], "area": created["watchArea"]["id"]}
    await eventually(has_raised_its_alert)
