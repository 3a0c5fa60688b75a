"""The Painless twins of the functions in `expressions.numeric`, `strings` and `geometry`."""

import re

_SOURCE = """
double given(def value) { return value == null ? Double.NaN : (double) value; }

double stored(Map doc, String field) {
  if (!doc.containsKey(field)) { return Double.NaN; }
  def values = doc[field];
  return values.size() == 0 ? Double.NaN : (double) values.value;
}

List texts(Map doc, String field, double length) {
  if (Double.isNaN(length)) { return null; }
  return doc.containsKey(field) ? (List) doc[field] : Collections.emptyList();
}

double finite(double x) { return Double.isInfinite(x) ? Double.NaN : x; }

double truth(boolean holds, double a, double b) {
  return Double.isNaN(a) || Double.isNaN(b) ? Double.NaN : holds ? 1.0 : 0.0;
}

double both(double a, double b) { return a == 0 || b == 0 ? 0.0 : a * b; }

double either(double a, double b) { return a == 1 || b == 1 ? 1.0 : a + b; }

double least(double a, double b) { return Double.isNaN(a) ? b : Double.isNaN(b) ? a : Math.min(a, b); }

double greatest(double a, double b) { return Double.isNaN(a) ? b : Double.isNaN(b) ? a : Math.max(a, b); }

double among(double x, List options) {
  for (def option : options) { if (x == (double) option) { return 1.0; } }
  return Double.isNaN(x) ? x : 0.0;
}

double share(List a, List b) {
  if (a == null || b == null) { return Double.NaN; }
  for (def text : a) { if (b.contains(text)) { return 1.0; } }
  return 0.0;
}

double binaryLog(double x) {
  double found = Math.log(x) / Math.log(2);
  return Math.pow(2, Math.rint(found)) == x ? Math.rint(found) : found;
}

double power(double base, double exponent) { return Double.isNaN(base) ? base : Math.pow(base, exponent); }

double rounded(double x, double digits) {
  double size = Math.pow(10, digits < 0 ? Math.ceil(digits) : Math.floor(digits));
  return Math.signum(x) * Math.floor(Math.abs(x) * size + 0.5) / size;
}

double[] place(double lat, double lon) {
  return Math.abs(lat) <= 90 && Math.abs(lon) <= 180 ? new double[] {lat, lon} : new double[] {Double.NaN, Double.NaN};
}

double arc(double[] a, double[] b) {
  double north = Math.sin((a[0] - b[0]) * (Math.PI / 360));
  double east = Math.sin((a[1] - b[1]) * (Math.PI / 360));
  double narrowing = Math.cos(a[0] * (Math.PI / 180)) * Math.cos(b[0] * (Math.PI / 180));
  return 2 * 6371.0087714 * Math.asin(Math.sqrt(Math.min(north * north + narrowing * (east * east), 1.0)));
}

double decayed(int order, double distance, double scale, double offset, double decay) {
  if (!(scale > 0 && offset >= 0 && decay > 0 && decay < 1) || Double.isNaN(distance)) { return 1.0; }
  double steps = Math.max(distance - offset, 0.0) / scale;
  if (order == 0) { return Math.max(1 - (1 - decay) * steps, 0.0); }
  return Math.exp(Math.log(decay) * (order == 2 ? steps * steps : steps));
}

double multiple(double date, int seconds) {
  return Math.abs(date) < 1e13 ? Math.floor(Math.floor(date) / seconds) * seconds : Double.NaN;
}

double firstDay(double date, boolean ofYear) {
  if (!(Math.abs(date) < 1e13)) { return Double.NaN; }
  LocalDate day = LocalDate.ofEpochDay((long) Math.floor(Math.floor(date) / 86400));
  return (ofYear ? day.withDayOfYear(1) : day.withDayOfMonth(1)).toEpochDay() * 86400.0;
}

double addMonths(double date, double months) {
  if (!(Math.abs(date) < 1e13 && Math.abs(months) < 1e6)) { return Double.NaN; }
  long day = (long) Math.floor(Math.floor(date) / 86400);
  return LocalDate.ofEpochDay(day).plusMonths((long) months).toEpochDay() * 86400.0 + (date - day * 86400.0);
}
"""
_BY_NAME = {text.split()[1].partition("(")[0]: " ".join(text.split()) for text in _SOURCE.split("\n\n")}
_CALL = re.compile(r"(?<![.\w])(\w+)\(")


def definitions(body: str) -> str:
    """Of the functions that a script calls. None of them calls another."""
    called = set(_CALL.findall(body))
    return "".join(f"{text} " for name, text in _BY_NAME.items() if name in called)
