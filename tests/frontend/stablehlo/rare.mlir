// Ops and forms that JAX does not export, but other producers do.
#layouts = #stablehlo.conv<raw
  input_batch_dimension = 0, input_feature_dimension = 2, input_spatial_dimensions = [1],
  kernel_input_feature_dimension = 1, kernel_output_feature_dimension = 0,
  kernel_spatial_dimensions = [2],
  output_batch_dimension = 1, output_feature_dimension = 2, output_spatial_dimensions = [0]>

func.func @tuples(%pair: tuple<tensor<2xf32>, tuple<tensor<i32>>>, %t: !stablehlo.token)
    -> tuple<tensor<i32>, tensor<2xf32>, !stablehlo.token> {
  %0 = stablehlo.while(%state = %pair) : tuple<tensor<2xf32>, tuple<tensor<i32>>>
  cond {
    %inner = stablehlo.get_tuple_element %state[1]
        : (tuple<tensor<2xf32>, tuple<tensor<i32>>>) -> tuple<tensor<i32>>
    %n = "stablehlo.get_tuple_element"(%inner) {index = 0 : i32} : (tuple<tensor<i32>>) -> tensor<i32>
    %zero = stablehlo.constant dense<0> : tensor<i32>
    %more = stablehlo.compare GT, %n, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %parts:2 = func.call @parts(%state)
        : (tuple<tensor<2xf32>, tuple<tensor<i32>>>) -> (tensor<2xf32>, tensor<i32>)
    %one = stablehlo.constant dense<1> : tensor<i32>
    %n = stablehlo.subtract %parts#1, %one : tensor<i32>
    %x = stablehlo.add %parts#0, %parts#0 : tensor<2xf32>
    %inner = stablehlo.tuple %n : tuple<tensor<i32>>
    %next = stablehlo.tuple %x, %inner : tuple<tensor<2xf32>, tuple<tensor<i32>>>
    stablehlo.return %next : tuple<tensor<2xf32>, tuple<tensor<i32>>>
  }
  %x, %n = call @parts(%0) : (tuple<tensor<2xf32>, tuple<tensor<i32>>>) -> (tensor<2xf32>, tensor<i32>)
  %fresh = stablehlo.create_token : !stablehlo.token
  %both = stablehlo.after_all %t, %fresh : !stablehlo.token
  stablehlo.optimization_barrier()
  %1 = stablehlo.tuple %n, %x, %both : tuple<tensor<i32>, tensor<2xf32>, !stablehlo.token>
  return %1 : tuple<tensor<i32>, tensor<2xf32>, !stablehlo.token>
}

func.func private @parts(%p: tuple<tensor<2xf32>, tuple<tensor<i32>>>) -> (tensor<2xf32>, tensor<i32>) {
  %x = stablehlo.get_tuple_element %p[0] : (tuple<tensor<2xf32>, tuple<tensor<i32>>>) -> tensor<2xf32>
  %inner = stablehlo.get_tuple_element %p[1]
      : (tuple<tensor<2xf32>, tuple<tensor<i32>>>) -> tuple<tensor<i32>>
  %n = stablehlo.get_tuple_element %inner[0] : (tuple<tensor<i32>>) -> tensor<i32>
  return %x, %n : tensor<2xf32>, tensor<i32>
}

func.func @batch_norm(%x: tensor<?x?x2xf64>, %scale: tensor<?xf64>, %slope: tensor<?x?x2xf64>)
    -> (tensor<?x?x2xf64>, tensor<?x?x2xf64>, tensor<?x?x2xf64>, tensor<?xf64>, tensor<?xf64>) {
  %offset = stablehlo.negate %scale : tensor<?xf64>
  %y, %mean, %variance = "stablehlo.batch_norm_training"(%x, %scale, %offset)
      <{epsilon = 0.25 : f32, feature_index = 1 : i64}>
      : (tensor<?x?x2xf64>, tensor<?xf64>, tensor<?xf64>) -> (tensor<?x?x2xf64>, tensor<?xf64>, tensor<?xf64>)
  %again = "stablehlo.batch_norm_inference"(%x, %scale, %offset, %mean, %variance)
      <{epsilon = 0.25 : f32, feature_index = 1 : i64}>
      : (tensor<?x?x2xf64>, tensor<?xf64>, tensor<?xf64>, tensor<?xf64>, tensor<?xf64>) -> tensor<?x?x2xf64>
  %0:3 = "stablehlo.batch_norm_grad"(%x, %scale, %mean, %variance, %slope)
      <{epsilon = 0.25 : f32, feature_index = 1 : i64}>
      : (tensor<?x?x2xf64>, tensor<?xf64>, tensor<?xf64>, tensor<?xf64>, tensor<?x?x2xf64>)
      -> (tensor<?x?x2xf64>, tensor<?xf64>, tensor<?xf64>)
  return %y, %again, %0#0, %0#1, %0#2
      : tensor<?x?x2xf64>, tensor<?x?x2xf64>, tensor<?x?x2xf64>, tensor<?xf64>, tensor<?xf64>
}

func.func @factors(%a: tensor<?x?x?xcomplex<f64>>) -> (tensor<?x?x?xcomplex<f64>>, tensor<?x?x?xcomplex<f64>>) {
  %0 = stablehlo.cholesky %a, lower = true : tensor<?x?x?xcomplex<f64>>
  %1 = stablehlo.cholesky %a : tensor<?x?x?xcomplex<f64>>
  return %0, %1 : tensor<?x?x?xcomplex<f64>>, tensor<?x?x?xcomplex<f64>>
}

func.func @deprecated(%x: tensor<2x3x4xf32>, %at: tensor<2x5xi32>)
    -> (tensor<2x3x5xf32>, tensor<2x2x5x4xf32>, tensor<5x4xf32>, tensor<4x2xf32>) {
  %0 = "stablehlo.torch_index_select"(%x, %at) {dim = -1 : i64, batch_dims = 1 : i64}
      : (tensor<2x3x4xf32>, tensor<2x5xi32>) -> tensor<2x3x5xf32>
  %1 = "stablehlo.torch_index_select"(%x, %at) {dim = 1 : i64, batch_dims = 0 : i64}
      : (tensor<2x3x4xf32>, tensor<2x5xi32>) -> tensor<2x2x5x4xf32>
  %2 = stablehlo.einsum %x, %0, config = "abc,abd->dc" : (tensor<2x3x4xf32>, tensor<2x3x5xf32>) -> tensor<5x4xf32>
  %3 = stablehlo.unary_einsum %x, config = "abc->ca" : (tensor<2x3x4xf32>) -> tensor<4x2xf32>
  return %0, %1, %2, %3 : tensor<2x3x5xf32>, tensor<2x2x5x4xf32>, tensor<5x4xf32>, tensor<4x2xf32>
}

func.func @bits(%bytes: tensor<2xui8>, %z: tensor<2xcomplex<f64>>)
    -> (tensor<2x8xi1>, tensor<2xui8>, tensor<2x2xcomplex<f32>>, tensor<2xcomplex<f64>>, tensor<2xi1>) {
  %0 = stablehlo.bitcast_convert %bytes : (tensor<2xui8>) -> tensor<2x8xi1>
  %1 = stablehlo.bitcast_convert %0 : (tensor<2x8xi1>) -> tensor<2xui8>
  %2 = stablehlo.bitcast_convert %z : (tensor<2xcomplex<f64>>) -> tensor<2x2xcomplex<f32>>
  %3 = stablehlo.bitcast_convert %2 : (tensor<2x2xcomplex<f32>>) -> tensor<2xcomplex<f64>>
  %4 = stablehlo.convert %z : (tensor<2xcomplex<f64>>) -> tensor<2xi1>
  return %0, %1, %2, %3, %4
      : tensor<2x8xi1>, tensor<2xui8>, tensor<2x2xcomplex<f32>>, tensor<2xcomplex<f64>>, tensor<2xi1>
}

func.func @high_halves(%a: tensor<?xi64>, %b: tensor<?xi64>) -> (tensor<?xi64>, tensor<?xui64>) {
  %0 = chlo.mulhi %a, %b : tensor<?xi64>, tensor<?xi64> -> tensor<?xi64>
  %c = stablehlo.convert %a : (tensor<?xi64>) -> tensor<?xui64>
  %d = stablehlo.convert %b : (tensor<?xi64>) -> tensor<?xui64>
  %1 = chlo.mulhi %c, %d : tensor<?xui64>, tensor<?xui64> -> tensor<?xui64>
  return %0, %1 : tensor<?xi64>, tensor<?xui64>
}

func.func @weights(%x: tensor<1x4x1xf32>) -> (tensor<3x1x1xf32>, tensor<?x2xf32, #stablehlo.bounds<2, ?>>) {
  %w = stablehlo.constant dense_resource<tensor_1_1_2.float32> : tensor<1x1x2xf32>
  %0 = "stablehlo.convolution"(%x, %w) {dimension_numbers = #layouts, was = tensor<2xf32>}
      : (tensor<1x4x1xf32>, tensor<1x1x2xf32>) -> tensor<3x1x1xf32>
  %shape = stablehlo.constant dense<[2, 2]> : tensor<2xindex>
  %1 = stablehlo.dynamic_reshape %x, %shape : (tensor<1x4x1xf32>, tensor<2xindex>) -> tensor<2x2xf32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %2 = stablehlo.set_dimension_size %1, %one, dim = 0
      : (tensor<2x2xf32>, tensor<i32>) -> tensor<?x2xf32, #stablehlo.bounds<2, ?>>
  return %0, %2 : tensor<3x1x1xf32>, tensor<?x2xf32, #stablehlo.bounds<2, ?>>
}

func.func @window_of_halves(%x: tensor<3xf16>) -> tensor<1xf16> {
  %zero = stablehlo.constant dense<0.0> : tensor<f16>
  %sum = "stablehlo.reduce_window"(%x, %zero) <{window_dimensions = array<i64: 3>}> ({
  ^bb0(%a: tensor<f16>, %b: tensor<f16>):
    %c = stablehlo.add %a, %b : tensor<f16>
    stablehlo.return %c : tensor<f16>
  }) : (tensor<3xf16>, tensor<f16>) -> tensor<1xf16>
  return %sum : tensor<1xf16>
}

func.func @map_with_branches(%x: tensor<?xi32>, %z: tensor<complex<f32>>) -> tensor<?xf32> {
  %0 = "stablehlo.map"(%x) ({
  ^bb0(%index: tensor<i32>):
    %part = "stablehlo.case"(%index) ({
      %real = stablehlo.real %z : (tensor<complex<f32>>) -> tensor<f32>
      stablehlo.return %real : tensor<f32>
    }, {
      %imaginary = stablehlo.imag %z : (tensor<complex<f32>>) -> tensor<f32>
      stablehlo.return %imaginary : tensor<f32>
    }, {
      %own = stablehlo.convert %index : (tensor<i32>) -> tensor<f32>
      stablehlo.return %own : tensor<f32>
    }) : (tensor<i32>) -> tensor<f32>
    stablehlo.return %part : tensor<f32>
  }) {dimensions = array<i64: 0>} : (tensor<?xi32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

{-#
  dialect_resources: {
    builtin: {
      tensor_1_1_2.float32: "0x040000000000803F00002041"
    }
  }
#-}
