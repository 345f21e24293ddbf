"""Outside forecasters: predictors whose curves compete with the built-in model.

Each reading is forecast by the one that has lately been clearly better, or else by the built-in
model. `curve` holds what a forecaster has sent and `standing` how it has done; `selection` chooses.

The winner supplies the forecasts that users ask for, but readings are still judged by the built-in
model. No track record could make it safe to do otherwise: a forecaster that foresees a move and one
that covers up a fault write the same log, and so do one that lies and one whose series breaks. Only
an operator can tell them apart, by naming a room's `trusted_forecaster`. A reading that this one
has foreseen is flagged, and the detector neither reports it nor learns it as normal.
"""
