// Both syntaxes, and the corners of StableHLO's semantics that JAX's own exports never reach.
#here = loc("programs.py":1:1)
module @programs attributes {note = "brackets in strings: } > )"} {
  func.func public @integers(%a: tensor<?xi32> {role = "left"} loc(#here), %b: tensor<?xi32>)
      -> (tensor<?xi32>, tensor<?xi32>, tensor<?xi32>, tensor<?xi32>, tensor<?xi32>, tensor<?xi32>, tensor<?xi32>) {
    %0 = stablehlo.divide %a, %b : tensor<?xi32> loc(#later)
    %1 = "stablehlo.remainder"(%a, %b) : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>
    %2 = stablehlo.shift_right_logical %a, %b : tensor<?xi32>
    %3 = stablehlo.shift_right_arithmetic %a, %b : tensor<?xi32>
    %4 = stablehlo.popcnt %a : tensor<?xi32>
    %5 = stablehlo.count_leading_zeros %a : tensor<?xi32>
    %6 = stablehlo.power %b, %a : tensor<?xi32>
    return %0, %1, %2, %3, %4, %5, %6
        : tensor<?xi32>, tensor<?xi32>, tensor<?xi32>, tensor<?xi32>, tensor<?xi32>, tensor<?xi32>, tensor<?xi32>
  }

  func.func @floats(%a: tensor<?xf32>, %b: tensor<?xf32>)
      -> (tensor<?xf32>, tensor<?xf32>, tensor<?xf32>, tensor<?xi1>) {
    %0 = stablehlo.maximum %a, %b : tensor<?xf32>
    %1 = stablehlo.sign %a : tensor<?xf32>
    %2 = stablehlo.round_nearest_afz %a : tensor<?xf32>
    %3 = "stablehlo.compare"(%a, %b) {
      comparison_direction = #stablehlo<comparison_direction LT>,
      compare_type = #stablehlo<comparison_type TOTALORDER>
    } : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xi1>
    return %0, %1, %2, %3 : tensor<?xf32>, tensor<?xf32>, tensor<?xf32>, tensor<?xi1>
  }

  func.func @constants(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
    %bytes = stablehlo.constant dense<"0x0000803F00000040"> : tensor<2xf32>
    %words = stablehlo.constant dense<[0xFF800000, -2.5e-1]> : tensor<2xf32>
    %0 = call @plus(%x, %bytes) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
    %1 = func.call @plus(%x, %words) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
    return %0, %1 : tensor<2xf32>, tensor<2xf32>
  }

  func.func private @plus(%a: tensor<2xf32>, %b: tensor<2xf32>) -> tensor<2xf32> {
    %0 = chlo.broadcast_add %a, %b : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
    return %0 : tensor<2xf32>
  }

  "func.func"() <{sym_name = "sums", function_type = (tensor<?x?xi32>, tensor<i32>) -> (tensor<?xi32>, tensor<?xi32>)}> ({
  ^entry(%x: tensor<?x?xi32>, %first: tensor<i32>):
    %0 = stablehlo.reduce(%x init: %first) applies stablehlo.add across dimensions = [1]
        : (tensor<?x?xi32>, tensor<i32>) -> tensor<?xi32>
    %one = stablehlo.constant dense<1> : tensor<i32>
    %1 = "stablehlo.reduce"(%x, %first) ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %sum = stablehlo.add %a, %b : tensor<i32>
      %more = stablehlo.add %sum, %one : tensor<i32>
      "stablehlo.return"(%more) : (tensor<i32>) -> ()
    }) {dimensions = array<i64: 1>} : (tensor<?x?xi32>, tensor<i32>) -> tensor<?xi32>
    "func.return"(%0, %1) : (tensor<?xi32>, tensor<?xi32>) -> ()
  }) : () -> ()

  func.func @take(%x: tensor<?xf32>, %at: tensor<?xui64>) -> tensor<?xf32> {
    %0 = "stablehlo.gather"(%x, %at) <{
      dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>,
      slice_sizes = array<i64: 1>
    }> : (tensor<?xf32>, tensor<?xui64>) -> tensor<?xf32>
    return %0 : tensor<?xf32>
  }

  func.func @add_pairs(%x: tensor<?xf32>, %at: tensor<?x1xi64>, %pairs: tensor<?x2xf32>) -> tensor<?xf32> {
    %0 = "stablehlo.scatter"(%x, %at, %pairs) <{
      scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>
    }> ({
    ^bb0(%old: tensor<f32>, %new: tensor<f32>):
      %sum = stablehlo.add %old, %new : tensor<f32>
      stablehlo.return %sum : tensor<f32>
    }) : (tensor<?xf32>, tensor<?x1xi64>, tensor<?x2xf32>) -> tensor<?xf32>
    return %0 : tensor<?xf32>
  }

  func.func @move_pair(%x: tensor<?xf32>, %from: tensor<i32>, %to: tensor<i32>) -> tensor<?xf32> {
    %0 = stablehlo.dynamic_slice %x, %from, sizes = [2] : (tensor<?xf32>, tensor<i32>) -> tensor<2xf32>
    %1 = stablehlo.dynamic_update_slice %x, %0, %to : (tensor<?xf32>, tensor<2xf32>, tensor<i32>) -> tensor<?xf32>
    return %1 : tensor<?xf32>
  }

  func.func @double_or_negate(%x: tensor<?xf32>, %turns: tensor<i32>, %doubles: tensor<i1>)
      -> (tensor<i32>, tensor<?xf32>) {
    %zero = stablehlo.constant dense<0> : tensor<i32>
    %0:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<?xf32>
    cond {
      %more = stablehlo.compare LT, %i, %turns : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %more : tensor<i1>
    } do {
      %one = stablehlo.constant dense<1> : tensor<i32>
      %next = stablehlo.add %i, %one : tensor<i32>
      %w = "stablehlo.if"(%doubles) ({
        %twice = stablehlo.add %v, %v : tensor<?xf32>
        stablehlo.return %twice : tensor<?xf32>
      }, {
        %minus = stablehlo.negate %v : tensor<?xf32>
        stablehlo.return %minus : tensor<?xf32>
      }) : (tensor<i1>) -> tensor<?xf32>
      stablehlo.return %next, %w : tensor<i32>, tensor<?xf32>
    }
    return %0#0, %0#1 : tensor<i32>, tensor<?xf32>
  }

  func.func @captures(%x: tensor<?xf32>, %z: tensor<complex<f32>>, %at: tensor<?x1xi32>)
      -> (tensor<f32>, tensor<?xf32>, tensor<?xf32>) {
    %zero = stablehlo.constant dense<0.0> : tensor<f32>
    %sum = stablehlo.reduce(%x init: %zero) across dimensions = [0] : (tensor<?xf32>, tensor<f32>) -> tensor<f32>
    reducer(%a: tensor<f32>, %b: tensor<f32>) {
      %toll = stablehlo.real %z : (tensor<complex<f32>>) -> tensor<f32>
      %0 = stablehlo.add %a, %b : tensor<f32>
      %1 = stablehlo.add %0, %toll : tensor<f32>
      stablehlo.return %1 : tensor<f32>
    }
    %is_rising = stablehlo.compare GT, %sum, %zero : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %sorted = "stablehlo.sort"(%x) ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %first = "stablehlo.if"(%is_rising) ({
        %less = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
        stablehlo.return %less : tensor<i1>
      }, {
        %more = stablehlo.compare GT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
        stablehlo.return %more : tensor<i1>
      }) : (tensor<i1>) -> tensor<i1>
      stablehlo.return %first : tensor<i1>
    }) : (tensor<?xf32>) -> tensor<?xf32>
    %scaled = "stablehlo.scatter"(%x, %at, %x) <{
      scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>
    }> ({
    ^bb0(%old: tensor<f32>, %new: tensor<f32>):
      %0 = stablehlo.add %old, %sum : tensor<f32>
      stablehlo.return %0 : tensor<f32>
    }) : (tensor<?xf32>, tensor<?x1xi32>, tensor<?xf32>) -> tensor<?xf32>
    return %sum, %sorted, %scaled : tensor<f32>, tensor<?xf32>, tensor<?xf32>
  }

  func.func @extremes(%x: tensor<?x?xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
    %low = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %high = stablehlo.constant dense<0x7F800000> : tensor<f32>
    %0 = stablehlo.reduce(%x init: %low) applies stablehlo.maximum across dimensions = [1]
        : (tensor<?x?xf32>, tensor<f32>) -> tensor<?xf32>
    %1 = stablehlo.reduce(%x init: %high) applies stablehlo.minimum across dimensions = [1]
        : (tensor<?x?xf32>, tensor<f32>) -> tensor<?xf32>
    return %0, %1 : tensor<?xf32>, tensor<?xf32>
  }

  func.func @main(%row: tensor<?xf32>, %like: tensor<?xf32>) -> tensor<?xf32> {
    %n = stablehlo.get_dimension_size %like, dim = 0 : (tensor<?xf32>) -> tensor<i32>
    %shape = stablehlo.reshape %n : (tensor<i32>) -> tensor<1xi32>
    %0 = stablehlo.dynamic_broadcast_in_dim %row, %shape, dims = [0] : (tensor<?xf32>, tensor<1xi32>) -> tensor<?xf32>
    return %0 : tensor<?xf32>
  } loc(#here)
}
#later = loc(callsite("f"(#here) at fused[#here, "g"]))
