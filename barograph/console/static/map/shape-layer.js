// Draws the outline of a watched area, and the handles by which it is dragged. styles/areas.css colours them.

import { longitudeNear } from "./shapes.js";

// In pixels. It is larger than the dot that is drawn, so that a finger can hit it.
const HANDLE_SIZE = 32;

/**
 * Returns an object whose `show({ outline, handles })` draws a shape. `handles` is a list of positions, and
 * is left out if the shape cannot be edited. `onMove` is called as one is dragged.
 */
export function shapeLayer(L, map, onMove) {
  const path = L.polygon([], { className: "area-outline", interactive: false, smoothFactor: 0.3 }).addTo(map);
  const markers = [];
  let [shown, dragged] = [{}, null];

  function addHandle(index) {
    // With a string for `html`, Leaflet would use innerHTML.
    const icon = L.divIcon({
      className: "area-handle",
      iconSize: HANDLE_SIZE,
      html: document.createElement("span"),
    });
    const marker = L.marker([0, 0], { icon, draggable: true, keyboard: false }).addTo(map);
    return marker.on({
      drag({ latlng }) {
        onMove({ index, position: [latlng.lng, latlng.lat], isStarting: dragged === null });
        dragged = index;
      },
      dragend() {
        dragged = null;
        showHandles(shown.handles);
      },
      // Without a listener, the click would reach the map and add a corner.
      click() {},
    });
  }

  function showHandles(handles = []) {
    while (markers.length > handles.length) markers.pop().remove();
    while (markers.length < handles.length) markers.push(addHandle(markers.length));
    handles.forEach(([longitude, latitude], index) => {
      if (index !== dragged) markers[index].setLatLng([latitude, longitudeNear(longitude, shown.longitude)]);
    });
  }

  function show({ outline, handles }) {
    // The world repeats, and the shape is drawn in the copy that is in view.
    const shiftOf = ([[[longitude]]]) => longitudeNear(longitude, map.getCenter().lng) - longitude;
    const shifts = outline.map(shiftOf);
    if (outline !== shown.outline || String(shifts) !== String(shown.shifts)) {
      const shifted = (rings, index) => rings.map((ring) => ring.map(([x, y]) => [y, x + shifts[index]]));
      path.setLatLngs(outline.map(shifted));
    }
    shown = { outline, handles, shifts, longitude: map.getCenter().lng };
    showHandles(handles);
  }

  return { show };
}
