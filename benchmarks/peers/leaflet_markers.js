// The peer of the map benchmark: one Leaflet circle marker for each station, on Leaflet's canvas renderer. It
// has no outlines, labels or lists. It runs in the console's page, where Leaflet is loaded already.

({ markers, view: [latitude, longitude, zoom], size: { width, height } }) => {
  const container = Object.assign(document.createElement("div"), { id: "peer" });
  container.style.cssText = `position: fixed; top: 0; left: 0; width: ${width}px; height: ${height}px`;
  document.body.append(container);
  const { L } = window;
  const options = { preferCanvas: true, zoomControl: false, attributionControl: false };
  const map = L.map(container, options).setView([latitude, longitude], zoom);
  for (const marker of markers) {
    const style = { radius: 3, weight: 1, color: "#555", fillOpacity: 1 };
    const fillColor = `hsl(${240 - 40 * Math.round(marker.value / 5)} 70% 50%)`;
    L.circleMarker([marker.latitude, marker.longitude], { ...style, fillColor }).addTo(map);
  }
};
