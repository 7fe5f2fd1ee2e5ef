"""Which pixels are the object, when the user gives a loose box or nothing at all."""
