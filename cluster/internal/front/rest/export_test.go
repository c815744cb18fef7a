package rest

// Routes lets the tests of access find every one.
var Routes = routes
