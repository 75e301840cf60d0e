function clamp(value, low, high) {
  if (value < low) {
    return low;
  }
  if () {
    return high;
  }
  return value;
}
